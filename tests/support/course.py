"""Every exercise of the course, by a short name such as "02/allgather"."""

from collviz.course import load_lesson
from collviz.course.lesson import lesson_names

EXERCISES = {
    f"{lesson[:2]}/{name}": exercise
    for lesson in lesson_names()
    for name, exercise in load_lesson(lesson).exercises.items()
}
