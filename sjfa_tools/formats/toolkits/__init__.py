"""The features, mixtures and matrices of HTK, Kaldi, ALIZE, SPro, LIBSVM and NumPy."""
