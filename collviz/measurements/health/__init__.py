"""Whether a run is as fast as the named hardware is known to be."""
