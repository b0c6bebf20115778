import numpy as np
import pytest

import pixfeed as pf
from pixfeed import transforms as T
from pixfeed.engine.provenance import provenance_of

torch = pytest.importorskip("torch")
lightning = pytest.importorskip("lightning")

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
STEPS = [T.RandomCrop(8), T.Normalize(0.5)]


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(3 * 8 * 8, 3)
        self.trained, self.validated = [], []

    def training_step(self, batch):
        images, labels = batch
        self.trained.append(images.numpy().tobytes())
        return torch.nn.functional.cross_entropy(self.linear(images.flatten(1)), labels)

    def validation_step(self, batch):
        self.validated += batch["index"].tolist()

    def predict_step(self, batch):
        return provenance_of(batch).rows

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(accelerator="cpu", enable_checkpointing="callbacks" in options, **quiet, **options)


def training(photos, **options):
    return pf.Loader(photos, STEPS, batch_size=4, shuffle=True, framework="torch", as_tuple=True, **options)


def evaluation(photos):
    return pf.Loader(photos, STEPS, batch_size=4, framework="torch")


def pixels(loader, places):
    return [loader.batch_at(*place)[0].numpy().tobytes() for place in places]


@pytest.mark.parametrize("when", [{"every_n_train_steps": 1}, {"every_n_epochs": 1}], ids=str)
def test_fit_sees_each_epoch_and_resumes_from_every_checkpoint(photos, tmp_path, when):
    expected = pixels(training(photos), np.ndindex(3, 3))
    saver = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, "{step}", save_top_k=-1, **when)
    trainer(max_epochs=3, callbacks=[saver]).fit(model := Recorder(), training(photos), evaluation(photos))
    assert model.trained == expected
    assert model.validated == [*range(8), *list(range(10)) * 3]  # Lightning first tries two batches
    for step in range(1, 7) if "every_n_train_steps" in when else (3, 6):
        checkpoint = tmp_path / f"step={step}.ckpt"
        trainer(max_epochs=3).fit(model := Recorder(), training(photos), evaluation(photos), ckpt_path=checkpoint)
        assert model.trained == expected[step:], step


def test_fit_on_an_endless_loader(photos):
    trainer(max_steps=7).fit(model := Recorder(), loader := training(photos, repeat=True))
    assert model.trained == pixels(loader, [(0, step) for step in range(7)])


def test_predict_keeps_the_provenance(photos):
    assert np.concatenate(trainer().predict(Recorder(), evaluation(photos))).tolist() == list(range(10))
