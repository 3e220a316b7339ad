package dev.millrace.runtime;

import dev.millrace.compiler.dynamic.StaticModule;
import dev.millrace.device.DeviceContext;
import dev.millrace.device.DeviceValue;
import dev.millrace.device.Holdings;
import dev.millrace.tensor.Literal;
import dev.millrace.tensor.format.RawFormat;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Runs a module that has dynamic dimensions through the runner of its static form. On the host,
 * arguments are padded to their bounds and the result is cut to its sizes.
 */
public record DynamicSizeRunner(StaticModule form, ModuleRunner padded) implements ModuleRunner {
  @Override
  public long peakBytes() {
    return padded.peakBytes();
  }

  @Override
  public Instance bind(Replica replica, List<DeviceValue> arguments) {
    DeviceContext context = replica.context();
    return Holdings.allOrNone(
        held -> {
          List<DeviceValue> converted = new ArrayList<>();
          for (DeviceValue argument : arguments) {
            int number = converted.size();
            boolean asItIs =
                argument.shape().matches(form.module().entry().parameters().get(number).shape());
            converted.add(
                asItIs
                    ? argument
                    : held.add(convert(argument, it -> form.argument(number, it), context)));
          }
          return new Converting(form, held.add(padded.bind(replica, converted)), context, held);
        });
  }

  @Override
  public void trim() {
    padded.trim();
  }

  @Override
  public void retire() {
    padded.retire();
  }

  private static DeviceValue convert(
      DeviceValue value, UnaryOperator<Literal> conversion, DeviceContext context) {
    try (var _ = context.device().awaitTransfer(RawFormat.byteSize(value.shape()))) {
      return context.upload(conversion.apply(context.download(value)));
    }
  }

  private static final class Converting implements Instance {
    private final StaticModule form;
    private final Instance padded;
    private final DeviceContext context;
    private final Holdings held;
    private @Nullable DeviceValue result;

    Converting(StaticModule form, Instance padded, DeviceContext context, Holdings held) {
      this.form = form;
      this.padded = padded;
      this.context = context;
      this.held = held;
    }

    @Override
    public void run() {
      padded.run();
    }

    @Override
    public DeviceValue result() {
      if (result == null) {
        result = held.add(convert(padded.result(), form::result, context));
      }
      return result;
    }

    @Override
    public void close() {
      held.close();
    }
  }
}
