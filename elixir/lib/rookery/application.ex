defmodule Rookery.Application do
  @moduledoc false
  # Starts the pools of modules that have `use Rookery`. One that is called while no supervision
  # tree has it runs here, until a tree takes it over.

  use Application

  @impl true
  def start(_type, _args), do: Supervisor.start_link([], strategy: :one_for_one, name: __MODULE__)

  @spec ensure_started(module()) :: :ok
  def ensure_started(module) do
    {:ok, _} = Application.ensure_all_started(:rookery)
    child = Map.put(:rookery.child_spec(module, settings(module, [])), :restart, :temporary)

    case Supervisor.start_child(__MODULE__, child) do
      {:ok, _} -> :ok
      {:error, {:already_started, _}} -> :ok
      {:error, {{:already_started, pool}, _child}} -> await_start(pool)
      {:error, {{:EXIT, {reason, stack}}, _child}} -> :erlang.raise(:error, reason, stack)
    end
  end

  # A supervisor answers only once its children have started.
  defp await_start(pool) do
    _ = Supervisor.count_children(pool)
    :ok
  catch
    :exit, _ -> :ok
  end

  @spec start_link(module(), keyword()) :: Supervisor.on_start()
  def start_link(module, options) do
    with {:error, {:already_started, _}} = taken <-
           :rookery.start_link(module, settings(module, options)) do
      if Process.whereis(__MODULE__) && Supervisor.terminate_child(__MODULE__, module) == :ok,
        do: start_link(module, options),
        else: taken
    end
  end

  defp settings(module, overrides) do
    %{app: app, options: options, library: library} = module.__rookery__(:pool)
    configured = if app, do: Application.get_env(app, module, []), else: []
    {load_info, settings} = Map.pop(Map.new(options ++ configured ++ overrides), :load_info, 0)

    if library do
      info = Base.encode16(:erlang.term_to_binary(load_info))
      Map.put(settings, :args, [library, "--load-info-hex", info | Map.get(settings, :args, [])])
    else
      settings
    end
  end
end
