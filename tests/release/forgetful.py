import collviz as cv


@cv.algorithm("allreduce")
def forgetful(comm, data):
    """A wrong algorithm, for the keys that describe a problem."""
