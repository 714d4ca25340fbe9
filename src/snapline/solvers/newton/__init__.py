"""Newton's method for smooth objectives: one loop, with three kinds of step."""
