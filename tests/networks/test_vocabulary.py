import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, trainers

from matrec_dist.networks.vocabulary import tokenizer_for

CORPUS = ["a bar of brass", 'a "béton" barrier', "brass bars and barrels", "banana\\bandana"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.train_from_iterator(CORPUS, trainers.BpeTrainer(special_tokens=["<unk>", "<pad>"], show_progress=False))
    file = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    tokenizer.save(str(file))
    return tokenizer, file


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*" ".join(CORPUS).split(), *" abné混", "<pad>"]), max_size=12).map("".join))
def test_a_text_is_encoded_as_by_the_whole_tokenizer(trained, text):
    whole, file = trained
    part = tokenizer_for([text], file)
    assert part.encode(text).ids == whole.encode(text).ids
    assert part.get_vocab_size() < whole.get_vocab_size()
