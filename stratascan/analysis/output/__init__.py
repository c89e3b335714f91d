"""What ``cluster`` writes: its folder, its page and figures, and copies of the inputs."""
