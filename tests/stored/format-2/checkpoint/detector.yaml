model: level_net:Net
checkpoint: model.safetensors
output: log_odds
fake_index:
- 0
generators_seen:
- world
written_by_foice:
  format: 1
  imports_from: /srv/example
  code: 7c17dc1e3b245d7b94f149d5
  python_object: null
