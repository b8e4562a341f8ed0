"""A step across ranks, laid out: lanes against time, memory beneath them, and the words for each span."""
