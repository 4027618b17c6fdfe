title: Exposure and linearity
