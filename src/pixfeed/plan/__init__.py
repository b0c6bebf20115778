"""What is done to samples, as data: operations, the sizes that they give, and the passes that they fuse into."""
