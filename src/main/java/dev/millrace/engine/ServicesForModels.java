package dev.millrace.engine;

import dev.millrace.engine.model.ModelServices;
import dev.millrace.engine.store.EngineStore;
import dev.millrace.frontend.Program;
import dev.millrace.tensor.Shape;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;

/** Gives models the parts of an engine that are not public. */
record ServicesForModels(Engine engine, Platforms platforms, EngineStore store, Executor threads)
    implements ModelServices {
  @Override
  public InputStream sourceOf(Executable executable) {
    return executable.source().open();
  }

  @Override
  public HeldExecutable hold(String id, String owner, ExecutableSource source) throws IOException {
    return engine.executables().hold(id, owner, source);
  }

  @Override
  public HeldExecutable hold(Program program, CompileOptions options, String owner) {
    return engine.executables().hold(program, options, owner);
  }

  @Override
  public Buffer keep(Value value, String place) {
    return engine.buffers().keepUnlisted(value, place);
  }

  @Override
  public Buffer keep(InputStream raw, Shape shape, String place) throws IOException {
    return engine.buffers().readUnlisted(raw, shape, place);
  }

  @Override
  public HeldWeights loadWeights(
      Executable executable, Map<Integer, Shape> shapes, WeightSource source) {
    return new WeightLoading(platforms, engine.executables()).load(executable, shapes, source);
  }

  @Override
  public Invocation invoke(Executable executable) {
    return engine.invoke(executable);
  }

  @Override
  public BatchCompiler batchCompiler(
      Executable executable, List<Shape> arguments, Map<Integer, Value> weights) {
    // The analysis recurses, so it needs the stack of one of the engine's threads.
    return Compilations.join(
        CompletableFuture.supplyAsync(
            () ->
                BatchVariants.of(
                    executable.specialize(arguments), weights, platforms, engine.executables()),
            threads));
  }

  @Override
  public Limits limits() {
    return engine.limits();
  }
}
