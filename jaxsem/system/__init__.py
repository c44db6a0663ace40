"""The machine and its neighbours: memory, cores, processes, caches, time and progress."""
