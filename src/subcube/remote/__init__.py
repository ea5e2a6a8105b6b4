"""Running tasks on an executor that the user hands in: a Dask client, or any from `concurrent.futures`."""
