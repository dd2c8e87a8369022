"""Template search: the prefilter, HHsearch and the all-vs-all."""
