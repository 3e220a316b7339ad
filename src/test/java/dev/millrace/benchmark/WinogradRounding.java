package dev.millrace.benchmark;

import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Engine;
import dev.millrace.engine.Value;
import dev.millrace.engine.model.ModelLease;
import dev.millrace.tensor.ArrayLiteral;
import dev.millrace.tensor.ArrayShape;
import dev.millrace.tensor.ElementType;
import java.util.Map;
import java.util.Random;
import java.util.stream.DoubleStream;

/** The errors of ResNet-50's 3 by 3 convolutions, direct and by Winograd's method, against f64. */
public final class WinogradRounding {
  private static final String LAYER =
      """
      e { x = f32[1,%1$d,%1$d,%2$d] parameter(0)
        w = f32[3,3,%2$d,%2$d] parameter(1)
        a = %3$s[1,%1$d,%1$d,%2$d] convert(x)
        b = %3$s[3,3,%2$d,%2$d] convert(w)
        y = %3$s[1,%1$d,%1$d,%2$d] convolution(a, b), window={size=3x3 pad=1_1x1_1},
          dim_labels=b01f_01io->b01f, operand_precision={%4$s,%4$s} }""";

  private WinogradRounding() {}

  public static void main(String[] arguments) {
    Random random = new Random(0);
    try (Engine engine = Engine.create()) {
      for (int side = 56, features = 64; side >= 7; side /= 2, features *= 2) {
        ArrayLiteral image = normal(random, 1, side, side, features);
        ArrayLiteral kernel = normal(random, 3, 3, features, features);
        double[] exact =
            run(engine, LAYER.formatted(side, features, "f64", "highest"), image, kernel);
        for (String precision : new String[] {"highest", "default"}) {
          double[] got =
              run(engine, LAYER.formatted(side, features, "f32", precision), image, kernel);
          double worst = 0;
          double errors = 0;
          double values = 0;
          for (int i = 0; i < got.length; i++) {
            worst = Math.max(worst, Math.abs(got[i] - exact[i]));
            errors += Math.pow(got[i] - exact[i], 2);
            values += exact[i] * exact[i];
          }
          System.out.printf(
              "%d by %d, %d features, %s: typical %.1e, largest %.1e%n",
              side,
              side,
              features,
              precision,
              Math.sqrt(errors / values),
              worst / Math.sqrt(values / got.length));
        }
      }
    }
  }

  private static double[] run(Engine engine, String hlo, ArrayLiteral image, ArrayLiteral kernel) {
    engine
        .models()
        .publication("layer", engine.compile(hlo, CompileOptions.on("cpu")))
        .weights(Map.of(1, Value.of(kernel)))
        .publish();
    try (ModelLease model = engine.models().lease("layer")) {
      return model.run(image).asArray().toDoubles();
    }
  }

  private static ArrayLiteral normal(Random random, long... sizes) {
    ArrayShape shape = ArrayShape.of(ElementType.F32, sizes);
    return ArrayLiteral.ofDoubles(
        shape, DoubleStream.generate(random::nextGaussian).limit(shape.elementCount()).toArray());
  }
}
