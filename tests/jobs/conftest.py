from file_fixtures import events, qmap, shell, small_batches  # noqa: F401
