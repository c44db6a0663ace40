"""The machine and its neighbours: memory, cores, processes, time and progress."""
