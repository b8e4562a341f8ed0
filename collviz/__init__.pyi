# The public names, in the order of docs/reference.md. Editors, type checkers and __init__.py all read this list.
# ruff: noqa: I001

from collviz.schedule.algorithm import algorithm as algorithm
from collviz.schedule.algorithm import Algorithm as Algorithm
from collviz.schedule.comm import Comm as Comm
from collviz.schedule.piece import Piece as Piece
from collviz.schedule.problem import AlgorithmError as AlgorithmError
from collviz.basics.errors import CollvizError as CollvizError
from collviz.basics.errors import InputError as InputError
from collviz.basics.errors import RunError as RunError
from collviz.basics.errors import Unsupported as Unsupported
from collviz.algorithms.lookup import catalogue as catalogue
from collviz.algorithms.checking import check as check
from collviz.schedule.checker import Verdict as Verdict
from collviz.schedule.problem import Problem as Problem
from collviz.algorithms.lookup import get_algorithm as get_algorithm
from collviz.algorithms.scorecard import scorecard as scorecard
from collviz.algorithms.scorecard import Scorecard as Scorecard
from collviz.algorithms.selection import mpich_choice as mpich_choice
from collviz.algorithms.selection import paper_choice as paper_choice

from collviz.hardware.cluster import Cluster as Cluster
from collviz.hardware.link import Link as Link
from collviz.hardware.presets import get_network as get_network
from collviz.hardware.presets import networks as networks
from collviz.simulator.simulation import simulate as simulate
from collviz.simulator.simulation import Simulation as Simulation
from collviz.schedule.timeline import Timeline as Timeline
from collviz.costs.estimates import estimate as estimate
from collviz.costs.estimates import Estimate as Estimate
from collviz.simulator.incast import incast as incast

from collviz.measurements.logs import read_logs as read_logs
from collviz.measurements.logs import sample_log as sample_log
from collviz.measurements.logs.run import LogRun as LogRun
from collviz.measurements.fitting import fit as fit
from collviz.measurements.fitting import load_fit as load_fit
from collviz.measurements.fitting.result import Fit as Fit
from collviz.measurements.fitting.prediction import Forecast as Forecast
from collviz.measurements.diagnosis import diagnose as diagnose

from collviz.runtime.world.world import World as World
from collviz.runtime.world.run import Run as Run
from collviz.runtime.rank.rank import Rank as Rank
from collviz.runtime.benchmarks.bench import bench as bench
from collviz.runtime.benchmarks.bench import Benchmark as Benchmark
from collviz.runtime.cells.magic import load_ipython_extension as load_ipython_extension

from collviz.training.ddp.packing import buckets as buckets
from collviz.training.profiles.shapes import toy_model as toy_model
from collviz.training.profiles.profiling import profile as profile
from collviz.training.profiles.profile import Profile as Profile
from collviz.training.ddp.tuning import tune as tune
from collviz.training.ddp.curve import Tuning as Tuning
from collviz.training.ddp.comparison import compare as compare
from collviz.training.ddp.comparison import Comparison as Comparison
from collviz.training.traced.what_if import what_if as what_if
from collviz.training.ddp.hook import ddp_hook as ddp_hook
from collviz.training.parallel.running.splitting import train_split as train_split
from collviz.training.parallel.running.result import SplitTraining as SplitTraining
from collviz.training.parallel.running.scoring import check_pipeline as check_pipeline
from collviz.training.parallel.estimates import estimate_training as estimate_training
from collviz.training.parallel.planning import plan as plan
from collviz.schedule.job_timeline import JobTimeline as JobTimeline
from collviz.schedule.job_timeline import Span as Span
from collviz.schedule.job_timeline import Call as Call
from collviz.schedule.job_timeline import Held as Held

from collviz.inference.estimates import estimate_inference as estimate_inference
from collviz.inference.estimates import InferenceEstimate as InferenceEstimate
from collviz.inference.decoder import Decoder as Decoder
from collviz.inference.routing import Routing as Routing
from collviz.inference.expert_step import estimate_experts as estimate_experts
from collviz.inference.bench import bench_strategies as bench_strategies

from collviz.views.animation import animate as animate
from collviz.views.animation import race as race
from collviz.views.exports import export as export
from collviz.views.widgets.network_explorer import explore_networks as explore_networks
from collviz.views.widgets.winner_map import map_winners as map_winners
from collviz.views.figures.nccl_map import map_nccl as map_nccl
from collviz.views.widgets.bucket_explorer import explore_buckets as explore_buckets
from collviz.views.widgets.inference_explorer import explore_inference as explore_inference
from collviz.views.widgets.training_explorer import explore_training as explore_training
from collviz.views.widgets.log_box import log_box as log_box

__version__: str
