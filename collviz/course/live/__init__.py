"""The live site: a front page, the playground and the lessons, all running in the browser."""
