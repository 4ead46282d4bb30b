"""The processes of `serve`: the supervisor, its workers and their socket."""
