"""Joint factor analysis. Equation numbers are those of Ferras, Shinoda and Furui (Interspeech 2011).

Statistics and offsets are centred on the UBM's means and divided by its deviations, so that every covariance in the
paper is the identity here.
"""
