"""The drainage angle in AS-OCT and ultrasound biomicroscopy."""
