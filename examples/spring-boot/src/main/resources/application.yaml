scoring:
  program: ../layer.hlo
  weights: ../layer.safetensors
