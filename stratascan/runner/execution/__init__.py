"""Running cells under limits, on this machine or through Dask."""
