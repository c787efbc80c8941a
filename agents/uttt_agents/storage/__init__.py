"""What long jobs keep on disk: their folders, checkpoints, histories and snapshots."""
