from sentcnn.cli import main

main(prog_name="sentcnn")
