# Prints the facts of the package for Erlang and Elixir: elixir package.exs FOLDER SCRATCH
#
# The package is compiled, and its modules are asked. An option counts only if the code takes it.
defmodule Facts do
  @samples [0, 1, :infinity, [], "text", {:app, "text"}]

  def print([folder, scratch]) do
    Code.prepend_path(scratch)
    erlang = Enum.flat_map(Path.wildcard("#{folder}/src/*.erl"), &compile_erlang(&1, scratch))
    sources = Path.wildcard("#{folder}/lib/**/*.ex")
    {:ok, elixir, _warnings} = Kernel.ParallelCompiler.compile_to_path(sources, scratch)

    Enum.each(erlang -- [:rookery_build], &erlang_module/1)
    Enum.each(elixir, &elixir_module/1)
    if :rookery in erlang, do: pool_options()
    if :rookery_build in erlang, do: build_flags(scratch)
    if Rookery in elixir, do: rookery_options()

    if Rookery.Node in elixir,
      do:
        keywords(
          "Rookery.Node",
          &apply(Rookery.Node, :child_spec, [[executable: 1, node: 1] ++ &1])
        )
  end

  defp fact(key, value) when is_list(value), do: fact(key, Enum.join(Enum.sort(value), ", "))
  defp fact(key, value), do: IO.puts("#{key}: #{value}")

  defp name(module), do: String.trim_leading(inspect(module), ":")

  # Gives the module, unless its EDoc says that it is private.
  defp compile_erlang(file, scratch) do
    {:ok, module} =
      :compile.file(~c"#{file}", [:debug_info, :report_errors, outdir: ~c"#{scratch}"])

    if File.read!(file) =~ ~r/\A%% @private/, do: [], else: [module]
  end

  defp erlang_module(module) do
    fact("module #{module}", "Erlang")

    for {function, arity} <- module.module_info(:exports),
        function != :module_info,
        do: fact("export #{module}.#{function}/#{arity}", "function")

    types(module)
  end

  defp elixir_module(module) do
    with {:docs_v1, _, _, _, doc, _, entries} when doc != :hidden <- Code.fetch_docs(module) do
      fact("module #{name(module)}", "Elixir")

      for {{kind, function, arity}, _, _, doc, meta} <- entries,
          kind in [:function, :macro] and (doc != :hidden or function == :__using__),
          fewer <- 0..Map.get(meta, :defaults, 0),
          do: fact("export #{name(module)}.#{function}/#{arity - fewer}", kind)

      if function_exported?(module, :__struct__, 0),
        do: fact("type %#{name(module)}{}", Map.keys(module.__struct__()))

      types(module)
    end
  end

  defp types(module) do
    {:ok, types} = Code.Typespec.fetch_types(module)

    for {:type, {type, form, parameters}} <- types,
        do: fact("type #{name(module)}.#{type}/#{length(parameters)}", Enum.uniq(tags(form)))
  end

  # What a caller matches on: atoms, the tags and sizes of tuples, and the keys of maps.
  defp tags({:atom, _, atom}), do: ["#{atom}"]
  defp tags({:type, _, :tuple, [{:atom, _, tag} | rest]}), do: ["{#{tag}}/#{length(rest) + 1}"]
  defp tags({:type, _, :union, forms}), do: Enum.flat_map(forms, &tags/1)
  defp tags({:type, _, :map, fields}) when is_list(fields), do: Enum.flat_map(fields, &key/1)
  defp tags(_), do: []

  defp key({:type, _, _, [key, _value]}), do: tags(key)

  # A bad option that sorts last keeps the pool from starting, and is named if the rest are sound.
  defp pool_options do
    {:ok, types} = Code.Typespec.fetch_types(:rookery)

    for {:type, {:options, {:type, _, :map, fields}, []}} <- types,
        {:type, _, _, [{:atom, _, key}, form]} <- fields do
      values = @samples ++ Enum.map(tags(form), &String.to_atom/1)
      taken = for value <- Enum.uniq(values), pool_takes?(key, value), do: shown(value)
      if taken != [], do: fact("option rookery.start_link #{key}", taken)
    end
  end

  defp pool_takes?(key, value) do
    apply(:rookery, :start_link, [:pool, Map.put(%{:executable => "x", {} => 0}, key, value)])
  catch
    :error, {:bad_option, {refused, _}} -> refused == {}
  end

  defp shown(value), do: String.replace(inspect(value), ", ", ",")

  defp rookery_options do
    keywords("use Rookery", &Code.eval_string("defmodule U, do: use(Rookery, #{inspect(&1)})"))
    Code.eval_string("defmodule Callee, do: def(__rookery__(:module), do: :callee)")
    keywords("Rookery.call", &apply(Rookery, :call, [Callee, :function, [], &1]))
  end

  # Keyword.validate!/2 answers an unknown key with the list of those that it knows.
  defp keywords(owner, call) do
    call.(unknown: 1)
  rescue
    error in ArgumentError ->
      [_, allowed] = String.split(error.message, "allowed keys are: ")
      fact("option #{owner}", for([_, key] <- Regex.scan(~r/:(\w+)/, allowed), do: key))
  end

  # Only its script is public. A flag that it takes gets it past its usage, to a lack of sources.
  defp build_flags(scratch) do
    answer = fn arguments ->
      script = ["#{scratch}/rookery_build.beam" | arguments]
      elem(System.cmd("escript", script, stderr_to_stdout: true, cd: scratch), 0)
    end

    flags = List.flatten(Regex.scan(~r/--[a-z-]+/, answer.([])))
    fact("option rookery_build.erl", Enum.reject(flags, &(answer.([&1, "output"]) =~ "usage:")))
  end
end

Facts.print(System.argv())
