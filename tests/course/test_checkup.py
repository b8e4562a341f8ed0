from collviz.course.checkup import doctor


def test_doctor_tries_gloo(monkeypatch):
    # torch still says that gloo is available.
    monkeypatch.setenv("GLOO_DEVICE_TRANSPORT", "none")
    findings = {finding.feature: finding for finding in doctor().findings}
    assert findings["Real ranks"].ok
    assert not findings["PyTorch and DDP"].ok and "gloo does not work" in findings["PyTorch and DDP"].detail
