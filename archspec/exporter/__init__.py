"""Writes a spec or a run as one file to deploy. The file appears only once it has been checked.

Its parts:

    exporting    picks the format by the suffix, and replaces the file whole or not at all
    python       standalone source; the only format that needs no torch
    exportable      the module with its weights, class names and preprocessing
    onnx, pt2 and safetensors each write their file, and read it back as a function
    int8         scores what `quantization` makes of an ONNX file, and keeps it if it is as good
    seal         a digest in each file, which tells an unedited export
    comparison   holds the function that was read back against the module
"""

from archspec.exporter.exporting import FORMATS, ExportWarning, export, export_file
from archspec.exporter.records import Exported

__all__ = ["FORMATS", "ExportWarning", "Exported", "export", "export_file"]
