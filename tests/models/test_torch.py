import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import permgl
from permgl import PermglError
from permgl.models.torch import without_triton

torch = pytest.importorskip("torch")
nn = torch.nn


def network(outputs):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, outputs))


def answers(model, X):
    return model.eval()(torch.tensor(X.to_numpy(), dtype=torch.float32)).detach()


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
def test_a_module_is_evaluated_and_left_as_it_was(dtype, X):
    model = network(1)
    y = answers(model, X)
    y += 0.025 * y.std() * torch.randn_like(y)  # an exact formula would be warned of as a leak
    model.to(getattr(torch, dtype)).train()[0].eval()
    state = {name: values.clone() for name, values in model.state_dict().items()}
    result = permgl.explain(model, torch.tensor(X.to_numpy(), requires_grad=True), y)
    assert result.baseline > 0.999 and not result.warnings
    assert [part.training for part in model.modules()] == [True, False, True, True, True]
    assert all(torch.equal(values, state[name]) for name, values in model.state_dict().items())
    assert torch.is_grad_enabled() and all(w.grad is None for w in model.parameters())


@pytest.mark.parametrize("classes", [2, 3])
def test_logits_give_labels_and_probabilities(classes, X, rng):
    model = network(classes)
    shares = answers(model, X).softmax(1).numpy()
    y = (shares + rng.normal(0, 0.3, shares.shape)).argmax(axis=1)
    for target in y, np.eye(classes)[y]:
        result = permgl.explain(model, X, target, metric=["neg_log_loss", "accuracy"])
        assert result.baseline == pytest.approx(-log_loss(y, shares), abs=1e-5)
        assert result["accuracy"].baseline == (shares.argmax(axis=1) == y).mean()
    if classes == 2:
        assert permgl.explain(model, X, y).baseline == pytest.approx(roc_auc_score(y, shares[:, 1]))


def test_a_layer_may_be_named_like_a_method(X):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.score, self.predict = nn.Linear(3, 4), nn.Linear(4, 1)

        def forward(self, x):
            return self.predict(self.score(x))

    model = Net()
    assert permgl.explain(model, X, answers(model, X)).baseline > 0.9999


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_files(X, from_files, tmp_path):
    model = network(1)
    frame = X.assign(y=answers(model, X).numpy())
    rows = ({0: torch.export.Dim("rows")},)
    with without_triton():  # other tests may have drawn in this process
        exported = torch.export.export(model, (torch.ones(5, 3),), dynamic_shapes=rows)
        torch.export.save(exported, tmp_path / "exported.pt2")
    torch.save(model.train(), tmp_path / "whole.pth")
    if hasattr(torch.jit, "script"):  # newer versions have dropped TorchScript
        torch.jit.script(model).save(tmp_path / "script.pt")
    for path in list(tmp_path.iterdir()):
        assert from_files(path, frame).baseline > 0.9999
    with pytest.raises(PermglError, match="takes 3 columns and the table has 4"):
        from_files(model, frame.assign(id=1))
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    with pytest.raises(PermglError, match="only weights"):
        from_files(tmp_path / "weights.pt", frame)
    with without_triton():
        torch.export.save(torch.export.export(network(1), (torch.ones(5, 3),)), tmp_path / "5.pt2")
    with pytest.raises(PermglError, match=r"exactly 5 rows.*dynamic_shapes"):
        from_files(tmp_path / "5.pt2", frame)
