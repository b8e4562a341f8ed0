"""Training a model that is sharded or split over ranks: the time and memory of a layout, and the search for one."""
