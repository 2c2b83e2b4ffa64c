path: null  # a file or folder of your own; without one, a small generated set
