# The studies of maps, of plans, and of maps from moving phones.

PLACES = SETTINGS.places


rule score_places:
    input:
        panels=lambda w: list_available_paths(PANEL_PATH, PLACES.variables),
        code=list_code_inputs("score_places"),
    output:
        table=list(get_table_paths("{target}")),
        figure=list(get_figure_paths("{target}")),
    log:
        "logs/score_places/{target}.log",
    benchmark:
        "logs/score_places/{target}.tsv"
    wildcard_constraints:
        target="maps|planning",
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        study=PLACES.model_dump(exclude={"phone_cell_metres", "phone_seeds"}),
    script:
        "../scripts/score_places.py"


rule score_phone_maps:
    input:
        code=list_code_inputs("score_phone_maps"),
    output:
        table=list(get_table_paths("phone_maps")),
    log:
        "logs/score_phone_maps/phone_maps.log",
    benchmark:
        "logs/score_phone_maps/phone_maps.tsv"
    resources:
        mem_mb=1000,
        runtime=5,
    params:
        scenario=PHONES.scenario.model_dump(),
        cell_metres=PLACES.phone_cell_metres,
        seeds=PLACES.phone_seeds,
        bootstrap=SETTINGS.bootstrap.model_dump(),
    script:
        "../scripts/score_phone_maps.py"
