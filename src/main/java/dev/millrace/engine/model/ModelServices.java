package dev.millrace.engine.model;

import dev.millrace.Internal;
import dev.millrace.engine.Buffer;
import dev.millrace.engine.CompileOptions;
import dev.millrace.engine.Executable;
import dev.millrace.engine.Invocation;
import dev.millrace.engine.Limits;
import dev.millrace.engine.Value;
import dev.millrace.engine.store.EngineStore;
import dev.millrace.engine.store.VersionRecord;
import dev.millrace.frontend.Program;
import dev.millrace.tensor.Shape;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.concurrent.Executor;

/** What models need of their engine. Only the engine implements it. */
@Internal
public interface ModelServices {
  /** Owns the executables that no principal may look into. */
  String NOBODY = "engine:nobody";

  /** The version that some weights are of. */
  interface WeightSource {
    /** A new buffer for a parameter, as often as it is asked while the version is loaded. */
    Buffer load(int parameter);

    /** Keeps a version that is loaded so, until what this returns has been run. */
    Runnable hold();

    /** Puts its contents in the store if they are not there, for as long as it is held. */
    VersionRecord stored() throws IOException;

    boolean batching();

    Usage usage();
  }

  /** An executable that stays compiled, whatever the cache does, until this is closed. */
  record HeldExecutable(Executable executable, Runnable release) implements AutoCloseable {
    @Override
    public void close() {
      release.run();
    }
  }

  /** A version's weights by parameter, which serve as arguments until this is closed. */
  record HeldWeights(SortedMap<Integer, Value> values, Runnable release) implements AutoCloseable {
    @Override
    public void close() {
      release.run();
    }
  }

  /** The bytes that {@link #sourceOf} gave. */
  interface ExecutableSource {
    InputStream open() throws IOException;
  }

  /**
   * Compiles a program for several calls at once. There each input, and the result, is a tuple with
   * an element for each call.
   */
  interface BatchCompiler {
    /** Whether a call's inputs decide how long it runs. */
    boolean timeVaries();

    HeldExecutable compile(int calls);
  }

  /** An executable's options and program. Its id is a hash of these bytes. */
  InputStream sourceOf(Executable executable);

  /** Reads the source only if the owner has no such executable in the cache. */
  HeldExecutable hold(String id, String owner, ExecutableSource source) throws IOException;

  HeldExecutable hold(Program program, CompileOptions options, String owner);

  /**
   * A buffer that no id finds and that never expires. It shares what lies there already.
   *
   * @param place a device's id, or a platform's name for its first device
   */
  Buffer keep(Value value, String place);

  /** The same for a stream of raw bytes, which is read to its end a little at a time. */
  Buffer keep(InputStream raw, Shape shape, String place) throws IOException;

  /** Loads weights, by parameter, and prepares them for a program. */
  HeldWeights loadWeights(Executable executable, Map<Integer, Shape> shapes, WeightSource source);

  Invocation invoke(Executable executable);

  /**
   * Throws, as unsupported and with the reason, if batches are impossible or would gain nothing.
   *
   * @param arguments the shapes of one call's arguments, weights included
   */
  BatchCompiler batchCompiler(
      Executable executable, List<Shape> arguments, Map<Integer, Value> weights);

  EngineStore store();

  Limits limits();

  Executor threads();
}
