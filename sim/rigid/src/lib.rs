//! Articulated bodies in contact, by MuJoCo's model, for many worlds at once.
