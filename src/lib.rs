//! A drop-in OpenCL ICD loader.
#![allow(non_snake_case)]
