"""`export`: a model for programs that have only ONNX Runtime."""

from matrec_dist import files, outputs
from matrec_dist.model.export import onnx_graph
from matrec_dist.model.saving import open_model
from matrec_dist.store import model_file


def export(model: files.Location, output: files.Location, *, network: str | None = None) -> None:
    """Write a `deep` model as one ONNX graph, from uint8 RGB to probabilities.

    Parameters
    ----------
    model
        Its file, or its RUN.
    output
        The ``.onnx`` file to write.
    network
        The folder of its pretrained network's weights, if they are not where they were.

    Raises
    ------
    UsageError
        For any other kind of model, with the reason.
    """
    source = model_file.locate(model)
    url = outputs.file(output, ".onnx", inputs=[source])
    files.write({url: onnx_graph(open_model(source, (), network=network))})
