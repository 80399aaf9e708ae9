model: level_net:Net
checkpoint: model.safetensors
output: log_odds
fake_index:
- 0
generators_seen:
- world
written_by_foice:
  format: 2
  imports_from: /srv/example
  trial_score: 0.5531887412071228
  training_data_known: false
