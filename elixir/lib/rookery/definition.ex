defmodule Rookery.Definition do
  @moduledoc false
  # What `use Rookery` does while a module compiles: it builds the native code, and defines the
  # functions that call it.

  @build_keys [:nif, :executable, :sources, :cflags, :ldflags, :with, :module, :functions]
  @run_keys ~w(timeout on_timeout pool_size load_info args env max_backoff start_timeout
               stop_timeout on_start node)a
  @sources "c_src/**/*.{c,cc,cpp,cxx}"

  @type t :: %{
          module: module(),
          functions: [{atom(), arity()}],
          targets: [:rookery_build.target()],
          pool: %{app: atom(), library: :rookery.path() | nil, options: keyword()}
        }

  @spec prepare(Macro.Env.t(), keyword()) :: t()
  def prepare(env, options) do
    options = Keyword.validate!(options, @build_keys ++ @run_keys)
    app = if in_mix_project?(), do: Mix.Project.config()[:app]
    name = env.module |> inspect() |> Macro.underscore() |> String.replace(~r/\W/, "_")
    {executable, library, outputs} = layout("priv/#{name}", options)

    if outputs != [] and app == nil,
      do: fail(env, "outside a Mix project, `use Rookery` needs the option :executable")

    targets = for {kind, output} <- outputs, do: target(kind, output, options)
    outdated? = :rookery_pool.keepers(env.module) != [] and stale?(targets)
    Enum.each(targets, &build(env, &1))
    # After `recompile` in IEx, the next call runs the new code.
    if outdated?, do: :rookery.restart(env.module)
    run_options = [executable: within(app, executable)] ++ Keyword.take(options, @run_keys)

    exports = if library, do: exports(found(app, executable), found(app, library)), else: []

    if library && options[:nif] != true && is_binary(found(app, library)),
      do: Module.put_attribute(env.module, :external_resource, found(app, library))

    own_module = with [{module, _, _} | _] <- exports, do: module, else: (_ -> env.module)

    %{
      module: Keyword.get(options, :module, own_module),
      functions:
        for({_, name, arity} <- exports, do: {name, arity}) ++ (options[:functions] || []),
      targets: targets,
      pool: %{app: app, library: within(app, library), options: run_options}
    }
  end

  defp in_mix_project? do
    Process.whereis(Mix.ProjectStack) != nil and Mix.Project.get() != nil
  end

  # The program to run, the library for it to host, and what must be built.
  defp layout(own, options) do
    {nif, executable} = {options[:nif], options[:executable]}
    host = Enum.join(["priv/rookery-nif" | Enum.sort(parts(options))], "-")
    library = if nif == true, do: own <> ".so", else: shared_object(nif)
    program = if library, do: {:nif_host, host}, else: {:program, own}
    libraries = if nif == true, do: [nif_library: library], else: []

    if executable,
      do: {executable, library, libraries},
      else: {elem(program, 1), library, libraries ++ [program]}
  end

  # As for :erlang.load_nif/2, the suffix may be left out.
  defp shared_object(none) when none in [nil, false], do: nil
  defp shared_object({app, path}), do: {app, shared_object(path)}
  defp shared_object(path), do: if("#{path}" =~ ~r/\.so[.\d]*$/, do: path, else: "#{path}.so")

  defp within(app, path) when app == nil or path == nil or is_tuple(path), do: path
  defp within(app, path), do: if(Path.type(path) == :absolute, do: path, else: {app, path})

  defp found(app, path) do
    case within(app, path) do
      {^app, path} ->
        Path.join(Mix.Project.app_path(), path)

      {other, path} ->
        with folder when is_list(folder) <- :code.lib_dir(other), do: Path.join(folder, path)

      path ->
        to_string(path)
    end
  end

  # The library is not asked if it is built later, or for another machine. The stubs then tell.
  defp exports(host, library) do
    with true <- is_binary(host) and is_binary(library) and File.regular?(library),
         path when path != nil <- System.find_executable(host),
         {listing, 0} <- System.cmd(path, ["--list", library]) do
      for line <- String.split(listing, "\n"),
          {:ok, tokens, _} <- [:erl_scan.string(to_charlist(line))],
          {:ok, {_, _, _} = export} <- [:erl_parse.parse_term(tokens)],
          do: export
    else
      _ -> []
    end
  end

  defp target(kind, output, options) do
    words = fn key, default -> Enum.map(List.wrap(options[key] || default), &to_charlist/1) end
    own? = kind != :nif_host

    %{
      kind: kind,
      output: to_charlist(output),
      sources: words.(:sources, @sources),
      cflags: if(own?, do: words.(:cflags, []), else: []),
      ldflags: if(own?, do: words.(:ldflags, []), else: []),
      with: parts(options)
    }
  end

  defp parts(options) do
    parts = List.wrap(options[:with]) ++ if(options[:node], do: [:openssl], else: [])

    with [unknown | _] <- Enum.uniq(parts) -- [:openssl, :zlib],
         do: raise(ArgumentError, ":with takes :openssl and :zlib, not #{inspect(unknown)}")

    Enum.uniq(parts)
  end

  # Paths of this machine stay out of the compiled module. All of Mix's environments share a cache.
  defp placed(target) do
    package = Map.fetch!(Mix.Project.deps_paths(), :rookery)
    root = if File.dir?(Path.join(package, "include")), do: package, else: Path.dirname(package)
    builds = System.get_env("MIX_BUILD_PATH") || Path.dirname(Mix.Project.build_path())

    Map.merge(target, %{root: to_charlist(root), cache: to_charlist(Path.join(builds, "rookery"))})
  end

  defp build(env, target) do
    case :rookery_build.build(placed(target), &Mix.shell().info(IO.chardata_to_string(&1))) do
      :ok -> Mix.Project.build_structure()
      {:error, text} -> fail(env, "cannot build #{target.output}:\n#{text}")
    end
  end

  @spec stale?([:rookery_build.target()]) :: boolean()
  def stale?(targets), do: Enum.any?(targets, &:rookery_build.is_stale(placed(&1)))

  @spec fail(Macro.Env.t(), String.t()) :: no_return()
  defp fail(env, text) do
    reraise CompileError,
            [file: env.file, line: env.line, description: text],
            Macro.Env.stacktrace(env)
  end

  defmacro __before_compile__(env) do
    definition = Module.get_attribute(env.module, :rookery)
    functions = Enum.uniq(stubs(env.module) ++ definition.functions)

    if definition.pool.library && Module.get_attribute(env.module, :on_load),
      do: fail(env, "remove @on_load, which would load the NIF into the VM after all")

    if definition.pool.library && functions == [],
      do: fail(env, "cannot list the functions of #{inspect(definition.pool.library)}")

    quote do
      unquote_splicing(for function <- functions, do: define(env.module, definition, function))

      unless Module.defines?(__MODULE__, {:start_link, 1}) do
        @doc "Starts this module's program, and waits for it. See `Rookery` for the options."
        @spec start_link(keyword()) :: Supervisor.on_start()
        def start_link(options), do: Rookery.Application.start_link(__MODULE__, options)
      end

      unless Module.defines?(__MODULE__, {:child_spec, 1}) do
        @doc "Starts this module's program under a supervisor. See `Rookery` for the options."
        @spec child_spec(keyword()) :: Supervisor.child_spec()
        def child_spec(options) do
          start = {Rookery.Application, :start_link, [__MODULE__, options]}
          %{id: __MODULE__, start: start, type: :supervisor}
        end
      end

      @doc false
      def __rookery__(:module), do: unquote(definition.module)
      def __rookery__(:pool), do: unquote(Macro.escape(definition.pool))

      @doc false
      def __mix_recompile__?,
        do: Rookery.Definition.stale?(unquote(Macro.escape(definition.targets)))
    end
  end

  defp stubs(module) do
    for function <- Module.definitions_in(module),
        {:v1, kind, _, clauses} = Module.get_definition(module, function),
        kind in [:def, :defp] and Enum.all?(clauses, &stub?/1) and clauses != [],
        do: function
  end

  defp stub?({_, _, _, body}), do: match?({{:., _, [:erlang, :nif_error]}, _, _}, body)

  defp define(module, definition, {name, arity} = function) do
    kind = if Module.defines?(module, function, :defp), do: :defp, else: :def
    Module.delete_definition(module, function)
    args = Macro.generate_arguments(arity, __MODULE__)

    quote do
      Kernel.unquote(kind)(unquote(name)(unquote_splicing(args)),
        do:
          Rookery.dispatch(
            __MODULE__,
            unquote(definition.module),
            unquote(name),
            unquote(args),
            :default
          )
      )
    end
  end
end
