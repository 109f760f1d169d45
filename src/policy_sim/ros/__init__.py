"""The executable `sim`, which puts any simulator on the graph as its profile describes."""
