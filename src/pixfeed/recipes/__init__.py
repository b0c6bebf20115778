"""Ready pipelines. Each is a short composition of public names: read it, copy it, change it."""
