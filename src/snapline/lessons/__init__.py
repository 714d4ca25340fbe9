"""Four hands-on lessons: marimo notebooks, and the exercises and widgets they use."""
