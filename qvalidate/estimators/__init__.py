"""Arrays in, estimates out. Every statistic is a value with influence values."""
