"""Writes a spec or a run as one file to deploy. The file appears only once it has been checked.

exporting   picks the format by the file's suffix, and replaces the file whole or not at all
python      standalone source; the only format that needs no torch
subject     the module with its weights, class names and preprocessing
onnx, pt2, safetensors   each writes its file and reads it back as a function
comparison  holds that function against the module
"""

from archspec.exporter.exporting import FORMATS, Exported, ExportWarning, export, export_file

__all__ = ["FORMATS", "ExportWarning", "Exported", "export", "export_file"]
