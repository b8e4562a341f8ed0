"""One module per kind of result, each with an `html(result)` function. See `collviz.basics.display`."""
