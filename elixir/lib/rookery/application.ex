defmodule Rookery.Application do
  @moduledoc false
  # Starts the pools of modules that have `use Rookery`. One that is called while no supervision
  # tree has it runs here, until a tree takes it over. From then on, only a tree starts it.

  use Application
  require Logger

  @impl true
  def start(_type, _args), do: Supervisor.start_link([], strategy: :one_for_one, name: __MODULE__)

  @spec ensure_started(module()) :: :ok
  def ensure_started(module) do
    {:ok, _} = Application.ensure_all_started(:rookery)
    start = {__MODULE__, :start_unsupervised, [module, settings(module, [])]}
    child = %{id: module, start: start, type: :supervisor, restart: :temporary}

    case Supervisor.start_child(__MODULE__, child) do
      {:ok, _} -> :ok
      {:error, {:already_started, _}} -> :ok
      {:error, {{:already_started, _}, _child}} -> :ok
      {:error, {{:EXIT, {reason, stack}}, _child}} -> :erlang.raise(:error, reason, stack)
    end
  end

  # This runs in the supervisor that all modules share, so the waiting is left to the call.
  @spec start_unsupervised(module(), :rookery.options()) :: :supervisor.startlink_ret()
  def start_unsupervised(module, settings) do
    if :persistent_term.get({__MODULE__, module}, nil) == :supervised,
      do: :ignore,
      else: :rookery_pool.start_link(module, settings, :no_wait)
  end

  @spec start_link(module(), keyword()) :: :supervisor.startlink_ret()
  def start_link(module, options) do
    settings = settings(module, options)
    :persistent_term.put({__MODULE__, module}, :supervised)

    if Process.whereis(__MODULE__) && Supervisor.terminate_child(__MODULE__, module) == :ok do
      Logger.warning(
        "#{inspect(module)}: a call had started the program before its supervisor did, " <>
          "so that program has been stopped, and its state is lost"
      )
    end

    :rookery.start_link(module, settings)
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
