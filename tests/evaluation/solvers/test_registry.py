import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

from evaluation.solvers.encoder.settings import EncoderSettings
from evaluation.solvers.language.settings import ChatSettings, LikelihoodSettings


def test_registry_imports_no_model_library():
    code = (
        "import sys, evaluation.solvers.registry;"
        "print(*{'torch', 'transformers', 'openai'} & set(sys.modules))"
    )
    root = Path(__file__).parents[3]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root).strip() == b""


@pytest.mark.parametrize("settings_class", [ChatSettings, LikelihoodSettings, EncoderSettings])
def test_settings_have_descriptions_and_numeric_bounds(settings_class):
    for field in settings_class.model_json_schema()["properties"].values():
        assert {"description", "default"} <= field.keys()
        for schema in field.get("anyOf", [field]):
            if schema["type"] in ("integer", "number"):
                assert {"minimum", "maximum"} <= schema.keys()
    with pytest.raises(ValidationError):
        settings_class(base_url="unknown field")


@pytest.mark.parametrize(
    "settings", [{"epochs": 10**6}, {"batch_size": 0}, {"learning_rate": "nan"}, {"path": "/"}]
)
def test_encoder_settings_reject_invalid_values(settings):
    with pytest.raises(ValidationError):
        EncoderSettings(**settings)
