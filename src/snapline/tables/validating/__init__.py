"""Choose a penalty and a threshold, and score the result on held-out rows."""
