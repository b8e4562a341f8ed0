"""When each gradient of a model becomes ready, measured or modelled."""
