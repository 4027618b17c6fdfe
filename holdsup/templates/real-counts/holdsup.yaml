title: Linearity and real counts
