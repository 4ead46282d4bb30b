"""The back end that runs the SavedModel, on a CPU or a GPU."""
