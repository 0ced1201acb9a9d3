# Train the network of the forecaster `pretrained`. This is not part of the default build.

PRETRAINING_DIRECTORY = ROOT / "src/sparsesense/pretrained"
TOKEN_MODULES = ("patches.py", "profiles.py", "tokens.py")


rule pretrain:
    input:
        code=[
            os.path.relpath(path)
            for path in (
                *(PRETRAINING_DIRECTORY / name for name in TOKEN_MODULES),
                *sorted(PRETRAINING_DIRECTORY.glob("training/*.py")),
                ROOT / "envs/pretrain.txt",
            )
        ],
    output:
        "results/pretrain/network.onnx",
    log:
        "logs/pretrain/pretrain.log",
    benchmark:
        "logs/pretrain/pretrain.tsv"
    threads: 2
    resources:
        mem_mb=4000,
        runtime=180,
    params:
        run=str(ROOT / "run"),
        # Not an output, because Snakemake deletes the outputs of an interrupted job.
        checkpoint="results/pretrain/checkpoint.pt",
    shell:
        """
        exec >{log:q} 2>&1
        {params.run:q} --pretrain python -m sparsesense.pretrained.training.train {params.checkpoint:q}
        {params.run:q} --pretrain python -m sparsesense.pretrained.training.export {params.checkpoint:q} {output:q}
        rm {params.checkpoint:q}
        """
