"""Runs plans: reads files and renders them, as native jobs."""
