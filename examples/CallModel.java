import dev.millrace.engine.Engine;

void main() {
  try (Engine engine = Engine.create()) {
    var model = engine.load(Path.of("examples/layer.hlo"), Path.of("examples/layer.safetensors"));
    float[] scores = model.run(new float[] {1, 2, 3});
    IO.println(Arrays.toString(scores)); // [4.5, 4.5]
  }
}
