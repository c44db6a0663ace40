"""Deals with the machine and its neighbours: memory, cores, processes, caches, time and progress."""
