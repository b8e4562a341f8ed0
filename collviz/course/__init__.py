"""Prediction questions and checked exercises: the two elements that every lesson is built from."""

from collviz.course.algorithm_exercise import RING, AlgorithmExercise, Route, Target
from collviz.course.bypass import kernel_bypass
from collviz.course.checkup import doctor
from collviz.course.function_exercise import FunctionExercise
from collviz.course.homework.handout import handout
from collviz.course.homework.tasks import Given, Homework, Task
from collviz.course.lesson import Lesson, load_lesson
from collviz.course.number_exercise import NumberExercise
from collviz.course.pipeline_exercise import PipelineExercise
from collviz.course.prediction import Prediction, right, wrong
from collviz.course.puzzle_exercise import PuzzleExercise
from collviz.course.ranks_exercise import RanksExercise
from collviz.course.sharding_exercise import ShardingExercise
from collviz.training.parallel.running.by_hand.training import train_sharded

__all__ = [
    "RING",
    "AlgorithmExercise",
    "FunctionExercise",
    "Given",
    "Homework",
    "Lesson",
    "NumberExercise",
    "PipelineExercise",
    "Prediction",
    "PuzzleExercise",
    "RanksExercise",
    "Route",
    "ShardingExercise",
    "Target",
    "Task",
    "doctor",
    "handout",
    "kernel_bypass",
    "load_lesson",
    "right",
    "train_sharded",
    "wrong",
]
